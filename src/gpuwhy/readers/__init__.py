"""From a file to a Trace. `registry` lists the readers, and `load` tries them."""
