"""The simulated AMD chips. Nothing here ran on a GPU: docs/simulator.md gives the source of each fact."""
