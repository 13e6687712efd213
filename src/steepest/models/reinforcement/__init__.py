"""Learning by acting, on Gymnasium environments."""
