package host

import (
	"os"
	"strconv"
	"strings"
)

// User is one line of /etc/passwd. os/user leaves out the shell.
type User struct{ Name, FullName, Shell string }

// Account looks a user up in /etc/passwd.
func Account(uid int) (User, bool) {
	data, _ := os.ReadFile("/etc/passwd") // without it, nobody is found
	id := strconv.Itoa(uid)
	for line := range strings.Lines(string(data)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 7 && fields[2] == id {
			return User{fields[0], fields[4], fields[6]}, true
		}
	}
	return User{}, false
}
