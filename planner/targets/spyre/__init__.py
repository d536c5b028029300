"""IBM Spyre: element arrangements, stick dimensions and intrinsics, chosen in one solve."""
