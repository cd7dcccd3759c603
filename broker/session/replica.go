package session

// Top names the session's topmost ancestor, or the session if it has none. A whole family is on one replica.
func (s *Session) Top() string { return s.top }

// Arrive notes that this replica has the session, and reports whether its last run was on another.
func (s *Session) Arrive() (moved bool, err error) {
	here := s.store.Replica
	if here == "" || s.runOnly {
		return false, nil
	}
	if known, err := s.own.load(); err != nil || known.Replica == here {
		return false, err
	}
	err = s.own.update(true, func(f *facts) { moved, f.Replica = f.Replica != "" && f.Replica != here, here })
	return moved, err
}

// Refresh takes in the labels that other replicas have given since the session was opened.
func (s *Session) Refresh() error {
	if s.store.Replica == "" {
		return nil
	}
	for _, held := range append([]*record{s.own, s.principal}, s.ancestors...) {
		if _, err := held.load(); err != nil {
			return err
		}
	}
	return nil
}
