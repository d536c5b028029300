"""Any hardware: the graph itself lists each op's options and each possible conversion."""
