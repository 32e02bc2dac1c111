"""Authority: policy, leases, approvals and halts."""
