"""The models: each maps origins to the steps ahead."""
