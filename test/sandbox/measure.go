package sandbox

// ProcessID returns that of the latest run of the Pinion process of Hub or a spoke.
func (s *Sandbox) ProcessID(name string) (int, error) {
	p, err := s.program(name)
	if err != nil {
		return 0, err
	}
	return p.latest().ID(), nil
}

// ProfileURL returns where pinion-hub serves Go's profiles, in a sandbox that is for measuring.
func (s *Sandbox) ProfileURL() string { return "http://" + s.profilePort.Address() + "/debug/pprof" }

// APIServerID returns the process id of the hub's API server.
func (s *Sandbox) APIServerID() int { return s.hub.server.ID() }
