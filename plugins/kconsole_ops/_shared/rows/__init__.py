"""The row kernels measure each row and then rewrite it. They serve the normalisations and the softmaxes."""
