"""Any Qiskit SamplerV2 as a back end."""
