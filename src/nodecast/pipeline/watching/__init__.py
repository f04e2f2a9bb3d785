"""Looking back over a history with a model: filling its blanks, and finding its anomalies."""
