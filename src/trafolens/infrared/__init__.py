"""Hot regions in radiometric infrared pictures."""
