"""Oil and hot-spot temperature, overload and insulation ageing."""
