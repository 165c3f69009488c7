"""Ask DCMI, npu-smi, ACL and torch_npu for the devices, each in a child process."""
