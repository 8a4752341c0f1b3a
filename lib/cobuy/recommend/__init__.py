"""From a model's signals to lists: blending, the shop's rules, fallback rows and reasons."""
