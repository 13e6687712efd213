"""One module for each family of models. Each registers its races with `@row`."""
