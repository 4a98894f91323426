"""The figures that the report shows, reduced so that its size does not grow with the profile's."""
