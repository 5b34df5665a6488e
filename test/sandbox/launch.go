package sandbox

// Launch starts a Pinion process that has ended, as a kubelet would: whatever
// the state of the hub, and without waiting for it to be ready.
func (s *Sandbox) Launch(name string) error {
	p, err := s.program(name)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.child != nil && p.child.Running():
		return nil
	case p.child == nil || p.args == nil:
		return s.launch(s.life, name, p)
	}
	child, err := s.spawn(name, p.path, p.args...)
	if err == nil {
		p.child = child
	}
	return err
}

// Running reports whether a Pinion process is.
func (s *Sandbox) Running(name string) bool {
	p, err := s.program(name)
	if err != nil {
		return false
	}
	child := p.latest()
	return child != nil && child.Running()
}
