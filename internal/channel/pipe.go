package channel

// A pipe is a bare stream that a later request refers to by its id. Each has
// its own flow control, so a full stdout does not hold up stderr or a signal.

const servicePipe = "pipe"

// OpenPipe starts a pipe to the guest.
func (s *Session) OpenPipe() (*Stream, error) { return s.Open(servicePipe, nil) }

// ClaimPipe returns the guest's end of a pipe, or nil if the channel closes
// first. The caller closes it.
func (s *Session) ClaimPipe(id uint32) *Stream {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.pipes, id)
	}()
	select {
	case stream := <-s.parked(id):
		return stream
	case <-s.Done():
		return nil
	}
}

func (s *Session) parked(id uint32) chan *Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pipes[id] == nil {
		s.pipes[id] = make(chan *Stream, 1)
	}
	return s.pipes[id]
}
