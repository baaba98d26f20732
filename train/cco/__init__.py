"""CCO: calibrated concepts and operations (Li et al., ICCV 2021)."""
