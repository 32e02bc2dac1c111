"""`rienda drill`: kill a real worker at each boundary of an agent's run, recover in another, and judge the outcome."""
