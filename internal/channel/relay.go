package channel

import (
	"encoding/json"
	"net"
	"sync"
)

// Relay has the processes that s's peer starts run by the guest of another
// session, once edit has completed their commands.
func (s *Session) Relay(to *Session, edit func(*Command)) {
	s.Handle(ServiceExec, func(control net.Conn, request json.RawMessage) {
		var cmd Command
		if json.Unmarshal(request, &cmd) != nil {
			return
		}
		var wg sync.WaitGroup
		defer wg.Wait()
		onward := map[uint32]uint32{0: 0}
		for _, id := range []*uint32{&cmd.Terminal, &cmd.Stdio[0], &cmd.Stdio[1], &cmd.Stdio[2]} {
			if _, joined := onward[*id]; !joined {
				near := s.ClaimPipe(*id)
				far, err := to.OpenPipe()
				if near == nil || err != nil {
					s.Close()
					return
				}
				onward[*id] = far.StreamID()
				wg.Go(func() { Join(near, far) })
			}
			*id = onward[*id]
		}
		edit(&cmd)
		to.join(control, ServiceExec, cmd)
	})
}
