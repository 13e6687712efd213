"""The commands that need no target: cluster, reduce, unmix, anomalies and recommend."""
