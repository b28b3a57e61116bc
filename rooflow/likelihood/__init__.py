"""The likelihood of a binned spec as flat arrays, with compiled values and derivatives."""
