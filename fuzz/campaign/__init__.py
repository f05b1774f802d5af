"""Campaigns and gates: planning batches, running them on workers, and keeping what they find."""
