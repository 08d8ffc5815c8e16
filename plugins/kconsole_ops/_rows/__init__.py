"""The skeleton of ops that measure each row and then rewrite it: the normalisations and the softmaxes."""
