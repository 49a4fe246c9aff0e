"""The other ways to sell an item."""
