package sandbox

import "syscall"

// PauseAPIServer makes a spoke's API server hang, with its connections open, until resume is called.
func (s *Sandbox) PauseAPIServer(name string) (resume func() error, err error) {
	spoke, err := s.spoke(name)
	if err != nil {
		return nil, err
	}
	id := spoke.server.ID()
	return func() error { return syscall.Kill(id, syscall.SIGCONT) }, syscall.Kill(id, syscall.SIGSTOP)
}
