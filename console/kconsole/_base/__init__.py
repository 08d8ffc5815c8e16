"""What every layer needs: errors, files, the fields of a parsed file, and text that is safe to print."""
