"""What every op runs on: values, memory, control flow, and the table of meanings."""
