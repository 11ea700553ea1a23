// The held-out kernels in OpenCL C, statement for statement as in the .wgsl files.
