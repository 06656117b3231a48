"""The formats of archives: listing, unpacking and writing them."""
