"""Each analysis as a row of functions, which the engine or one process calls in turn."""
