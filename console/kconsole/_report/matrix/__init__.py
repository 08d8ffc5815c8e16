"""A run on several devices, as a matrix of cases by devices."""
