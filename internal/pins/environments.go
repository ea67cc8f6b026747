package pins

// Environment is the files with which a stack is run in one way. It holds no value.
type Environment struct {
	Name string `json:"name"`
	// BackendConfig and VarFiles are paths from the stack's directory.
	BackendConfig []string `json:"backend_config,omitempty"`
	VarFiles      []string `json:"var_files,omitempty"`
	// Needs are the flags that gave it a value, such as "--var env", which every run has to repeat.
	Needs []string `json:"needs,omitempty"`
}
