package lab

// MachineVariable names a script that runs the tests on another kernel.
const MachineVariable = "CORDON_LAB_MACHINE"
