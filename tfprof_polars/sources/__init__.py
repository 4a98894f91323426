"""Finding the profiles and exports under the paths that a user names, and naming their runs."""
