"""Error analysis: where, and how, a model is wrong on the rows held out from it."""
