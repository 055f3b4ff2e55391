// A three-qubit GHZ state with a phase: (|000> + exp(0.6i)|111>) / sqrt(2).
OPENQASM 2.0;
include "qelib1.inc";
qreg q[3];
h q[0];
cx q[0],q[1];
cx q[1],q[2];
rz(0.6) q[2];
