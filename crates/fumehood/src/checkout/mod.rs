//! A hardened git checkout.
