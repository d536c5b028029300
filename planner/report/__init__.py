"""Plans and studies as people read them."""
