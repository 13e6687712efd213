"""One reader a format. Each finds named columns and leaves their meaning to others."""
