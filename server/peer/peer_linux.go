package peer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// sock_diag is one hash lookup. procfs lists every socket, and is the fallback where netlink is unavailable or
// forbidden.
var ownerLookups = []ownerLookup{lookupBySockDiag, lookupByProcfs}

func getPeerUID(fd int) (uint32, error) {
	credentials, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return credentials.Uid, nil
}

// socketID is struct inet_diag_sockid of sock_diag(7). Ports and addresses are in network byte order.
type socketID struct {
	LocalPort, RemotePort       [2]byte
	LocalAddress, RemoteAddress [16]byte
	Interface                   uint32
	Cookie                      uint64
}

// diagRequest is a netlink message that holds struct inet_diag_req_v2.
type diagRequest struct {
	Header                          unix.NlMsghdr
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              socketID
}

// diagResponse is a netlink message that holds struct inet_diag_msg.
type diagResponse struct {
	Header                            unix.NlMsghdr
	Family, State, Timer, Retransmits uint8
	ID                                socketID
	Expires, ReadQueue, WriteQueue    uint32
	UID, Inode                        uint32
}

func newDiagRequest(local, remote netip.AddrPort) *diagRequest {
	const anyState, anyCookie = math.MaxUint32, math.MaxUint64
	request := &diagRequest{
		Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: anyState, ID: socketID{Cookie: anyCookie},
	}
	request.Header = unix.NlMsghdr{
		Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST,
	}
	if local.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(request.ID.RemotePort[:], remote.Port())
	copy(request.ID.LocalAddress[:], local.Addr().AsSlice())
	copy(request.ID.RemoteAddress[:], remote.Addr().AsSlice())
	return request
}

func lookupBySockDiag(local, remote netip.AddrPort) (uint32, error) {
	request := newDiagRequest(local, remote)
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return 0, err
	}
	if message, err = exchangeDiagMessage(message); err != nil {
		return 0, err
	}
	var response diagResponse
	if _, err := binary.Decode(message, binary.NativeEndian, &response); err != nil ||
		response.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return 0, errNoSocket
	}
	// If no connection matches, the kernel returns the socket that listens on the local address.
	if response.Inode == 0 || response.ID.RemotePort != request.ID.RemotePort {
		return 0, errNoSocket
	}
	return response.UID, nil
}

// exchangeDiagMessage never blocks: the kernel queues the response while it handles the request.
func exchangeDiagMessage(request []byte) ([]byte, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK,
		unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	if _, err := unix.Write(fd, request); err != nil {
		return nil, err
	}
	response := make([]byte, 512)
	length, err := unix.Read(fd, response)
	if err != nil {
		return nil, err
	}
	return response[:length], nil
}

func lookupByProcfs(local, remote netip.AddrPort) (uint32, error) {
	if local.Addr().Is4() {
		uid, err := findProcfsSocket("/proc/net/tcp", local, remote)
		if !errors.Is(err, errNoSocket) {
			return uid, err
		}
		// An IPv6 socket can connect to an IPv4 address, as Java's do.
		local = netip.AddrPortFrom(netip.AddrFrom16(local.Addr().As16()), local.Port())
		remote = netip.AddrPortFrom(netip.AddrFrom16(remote.Addr().As16()), remote.Port())
	}
	return findProcfsSocket("/proc/net/tcp6", local, remote)
}

func findProcfsSocket(path string, local, remote netip.AddrPort) (uint32, error) {
	const localField, remoteField, uidField, inodeField = 1, 2, 7, 9
	table, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	localText, remoteText := formatProcfsAddress(local), formatProcfsAddress(remote)
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) > inodeField && fields[localField] == localText && fields[remoteField] == remoteText &&
			fields[inodeField] != "0" {
			uid, err := strconv.ParseUint(fields[uidField], 10, 32)
			return uint32(uid), err
		}
	}
	return 0, errNoSocket
}

// formatProcfsAddress prints each 32-bit word of the address in host byte order, then the port.
func formatProcfsAddress(address netip.AddrPort) string {
	var text []byte
	for rest := address.Addr().AsSlice(); len(rest) > 0; rest = rest[4:] {
		text = fmt.Appendf(text, "%08X", binary.NativeEndian.Uint32(rest))
	}
	return fmt.Sprintf("%s:%04X", text, address.Port())
}
