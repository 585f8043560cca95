"""The figures of Barbosa, Catalano and Fiore: C and GMP on one thread of a 2.7 GHz Core i5."""

CAVEAT = "The paper's figures are from another machine, so a ratio to them is only a guide."

# Table 1, in milliseconds.
KEY_GENERATION, ENCRYPTION, DECRYPTION = 155.11, 0.35, 3.42

# Table 2, in seconds, by rows of two columns: Eval, Dec, and Eval + Dec with no offline step.
MEAN = {
    2**10: (0.0001, 0.0012, 0.0121),
    2**12: (0.0002, 0.0046, 0.0275),
    2**14: (0.0008, 0.0184, 0.0926),
    2**16: (0.0037, 0.0739, 0.3316),
    2**18: (0.0122, 0.2950, 1.3149),
    2**20: (0.0630, 1.1776, 5.5354),
}

# Table 3, in seconds, by rows of two columns: Eval and Dec.
COVARIANCE_BY_ROWS = {
    2**10: (2.27730, 0.01507),
    2**12: (8.98019, 0.02891),
    2**14: (37.63178, 0.08398),
    2**16: (142.28464, 0.30460),
    2**18: (572.39846, 1.18602),
    2**20: (2391.64744, 4.71979),
}

# Table 4, in seconds, by columns of 4,096 rows, as it is printed: Eval and Dec.
WIDE_ROWS = 4096
COVARIANCE_BY_COLUMNS = {
    1: (2.9804, 0.0101),
    2: (9.1942, 0.0289),
    4: (31.0953, 0.0901),
    8: (109.3363, 0.2978),
    16: (231.0709, 0.6350),
    20: (404.4647, 1.1363),
    24: (624.9429, 1.6745),
}
