"""Pure functions of a Trace. `run.Run` holds their results, and `report.build` gathers them."""
