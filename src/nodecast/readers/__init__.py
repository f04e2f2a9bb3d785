"""From files and frames to arrays with names."""
