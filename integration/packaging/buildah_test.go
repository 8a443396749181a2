//go:build linux

package packaging

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coppicedb/coppice/integration/harness"
)

// image is the container image of the repository's Dockerfile, built without a daemon or a registry.
type image struct {
	buildahPath string
	// storageDir is buildah's storage directory. rootDir is the mounted file system of the container, which all runs
	// share.
	storageDir, container, rootDir string
	config                         struct {
		User            string
		Entrypoint, Cmd []string
		ExposedPorts    map[string]any
		Volumes         map[string]any
		Healthcheck     struct{ Test []string }
	}
}

func (i *image) newBuildahCommand(args ...string) *exec.Cmd {
	globalFlags := []string{
		"--storage-driver", "vfs", "--root", filepath.Join(i.storageDir, "root"), "--runroot",
		filepath.Join(i.storageDir, "run"),
	}
	process := exec.Command(i.buildahPath, append(globalFlags, args...)...)
	process.Env = append(os.Environ(), "BUILDAH_ISOLATION=chroot", "BUILDAH_FORMAT=docker")
	return process
}

// The substitute for the golang base image is an empty image into which the host's compilers and Go caches are mounted.
// The substitute for the busybox image contains Debian's static build.
const (
	toolchainFile = `FROM scratch
COPY . /
ENV PATH=/goroot/bin:/usr/bin GOPATH=/go GOMODCACHE=/gomod GOCACHE=/gocache GOPROXY=off GOTOOLCHAIN=local`
	busyboxFile = `FROM scratch
COPY . /
RUN ["/bin/busybox", "--install", "-s", "/bin"]
RUN mkdir -m 1777 /tmp`
)

func buildImage(t *testing.T) *image {
	buildah := requirePackagingProgram(t, "buildah")
	busybox := requirePackagingProgram(t, "busybox")
	if os.Getuid() != 0 {
		harness.SkipForMissingDependency(t, "buildah", "needs root, for buildah's chroot isolation")
	}
	i := &image{buildahPath: buildah, storageDir: t.TempDir()}
	buildTag := func(tag, context string, args ...string) {
		captureOutput(t, i.newBuildahCommand(slices.Concat([]string{"build", "--pull-never", "--tag", tag}, args,
			[]string{context})...))
	}
	toolchain := createDirectory(t, map[string]string{"Dockerfile": toolchainFile})
	base := createDirectory(t, map[string]string{"Dockerfile": busyboxFile})
	runProgram(t, toolchain, "sh", "-c", "mkdir tmp && ln -s usr/bin usr/lib usr/lib64 .")
	runProgram(t, base, "sh", "-c", `mkdir bin && cp "$0" bin`, busybox)
	buildTag("toolchain", toolchain)
	buildTag("busybox", base)

	runProgram(t, repositoryDir, "go", "mod", "download")
	paths := strings.Split(runProgram(t, repositoryDir, "go", "env", "GOROOT", "GOMODCACHE", "GOCACHE"), "\n")
	buildTag("coppice", repositoryDir, "--build-arg", "GO_IMAGE=localhost/toolchain", "--build-arg",
		"BASE_IMAGE=localhost/busybox",
		"-v", "/usr:/usr:ro", "-v", paths[0]+":/goroot:ro", "-v", paths[1]+":/gomod", "-v", paths[2]+":/gocache")

	if err := json.Unmarshal([]byte(captureOutput(t,
		i.newBuildahCommand("inspect", "--type", "image", "--format", "{{printf \"%s\" .Config}}", "coppice"))),
		&struct{ Config any }{&i.config}); err != nil {
		t.Fatal(err)
	}
	i.container = captureOutput(t, i.newBuildahCommand("from", "--pull-never", "coppice"))
	i.rootDir = captureOutput(t, i.newBuildahCommand("mount", i.container))
	return i
}

// containerRun is one execution of a container, from start to exit.
type containerRun struct {
	*image
	t *testing.T
	// options are passed to every "buildah run". The commands share the socket directory, as with "docker exec".
	options        []string
	port           string
	stdout, stderr string
	process        *exec.Cmd
	exited         chan struct{}
}

// startContainer runs the entry point with command, or with the image's CMD if command is empty. The container uses the
// host network, so it listens on a free loopback port.
func (i *image) startContainer(t *testing.T, options []string, command ...string) *containerRun {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c := &containerRun{
		image: i, t: t, port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), exited: make(chan struct{}),
	}
	c.options = append([]string{"-e", "COPPICE_LISTEN=127.0.0.1:" + c.port, "-e", "COPPICE_HTTP="}, options...)
	if len(command) == 0 {
		command = i.config.Cmd
	}
	c.process = c.newRunCommand(slices.Concat(i.config.Entrypoint, command)...)
	logDir := t.TempDir()
	c.stdout, c.stderr = filepath.Join(logDir, "stdout"), filepath.Join(logDir, "stderr")
	stdout, outErr := os.Create(c.stdout)
	stderr, errErr := os.Create(c.stderr)
	c.process.Stdout, c.process.Stderr = stdout, stderr
	if err := errors.Join(outErr, errErr, listener.Close(), c.process.Start(), stdout.Close(),
		stderr.Close()); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = c.process.Wait()
		close(c.exited)
	}()
	t.Cleanup(func() { c.stop() })
	return c
}

func (c *containerRun) newRunCommand(args ...string) *exec.Cmd {
	return c.newBuildahCommand(slices.Concat([]string{"run"}, c.options, []string{c.container, "--"}, args)...)
}

func (c *containerRun) execCommand(args ...string) {
	c.t.Helper()
	captureOutput(c.t, c.newRunCommand(args...))
}

func readFileOrEmpty(path string) string {
	content, _ := os.ReadFile(path) // the /proc files of an exited process are missing
	return string(content)
}

func (c *containerRun) readLog() string { return readFileOrEmpty(c.stdout) + readFileOrEmpty(c.stderr) }

// waitForLog waits until the log contains at least count occurrences of text.
func (c *containerRun) waitForLog(text string, count int) {
	c.t.Helper()
	for deadline := time.After(3 * time.Minute); ; {
		isDone := false
		select {
		case <-c.exited:
			isDone = true
		case <-deadline:
			isDone = true
		case <-time.After(20 * time.Millisecond):
		}
		if strings.Count(c.readLog(), text) >= count {
			return
		} else if isDone {
			c.t.Fatalf("expected %d occurrences of %q in the log:\n%s", count, text, c.readLog())
		}
	}
}

// findServerPID descends buildah's process tree to the process that runs the entry point.
func (c *containerRun) findServerPID() int {
	pid := c.process.Process.Pid
	for !strings.HasPrefix(readFileOrEmpty(fmt.Sprintf("/proc/%d/cmdline", pid)), c.config.Entrypoint[0]) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
		var children []string
		for _, thread := range threads {
			children = append(children, strings.Fields(readFileOrEmpty(thread))...)
		}
		if len(children) == 0 {
			break
		}
		pid, _ = strconv.Atoi(children[0])
	}
	return pid
}

// stop sends SIGTERM, like "docker stop", and returns the exit status.
func (c *containerRun) stop() int {
	select {
	case <-c.exited:
	default:
		_ = syscall.Kill(c.findServerPID(), syscall.SIGTERM) // the process may have exited already
		<-c.exited
	}
	return c.process.ProcessState.ExitCode()
}
