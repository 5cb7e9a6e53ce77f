"""Checks whose code was reworded, and which ask for just what they asked for before.

A stamp has a digest of each check's code. Without this table, every kit of the second release would
seem stale. An entry stops applying by itself once its check really changes.
"""

# From a check's digest to the one that it has in the stamps of those kits.
EARLIER_DIGESTS = {
    "1d3e302e593c": "9daaa9fcb6f3",
    "8bcdb1d37676": "04b91b7c5e73",
    "cce3f60cb873": "0948a1aa765e",
    "a61f539be63a": "f83f011f1f34",
    "a585240a8f94": "10b93cd98b9b",
    "b7a1ebcfee04": "2e793e739e72",
    "3835a5358175": "946ab7c7ebfa",
    "684bab9531d4": "e3d3649047ae",
    "f802eb4a2ea6": "05d4bfd9717e",
    "0c7368d16cef": "9e7707b0e09c",
    "c0cd218c0faf": "cd0b47e16884",
    "deda369aa0c6": "b98cf26ffea2",
    "9ed263718834": "bc12e9c4496b",
    "cd7985026946": "4efccc3e4326",
    "4f9a6b81128a": "4e00cceda5a0",
    "efdf7cb64cd6": "9925f666dda5",
    "8e5bfecb460a": "7797f1e748b8",
    "3c169f66b780": "945b5f2575a1",
    "c088a18b157d": "a8fc108ca11f",
    "763475170603": "0f64eb032b09",
}
