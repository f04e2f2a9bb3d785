"""Submissions to forecast hubs that follow the hubverse format."""
