#!/bin/sh
# The first process of a machine in network.rs: it sets up its new namespaces, and becomes its sshd.
# Usage: boot.sh NAME ADDRESS SWITCH_PROCESS FOLDER...
# The current folder has the files `hosts` and `key`. Each FOLDER stays visible, even under /tmp.
set -eu
name=$1 address=$2 switch=/proc/$3/ns/net
shift 3

hostname "$name"
ip link add name eth0 type veth peer name "$name" netns "$switch"
nsenter --net="$switch" ip link set dev "$name" master switch up
ip address add "$address/24" dev eth0
ip link set dev eth0 up
ip link set dev lo up

# Until /proc is mounted again, it shows this process's id in the test's PID namespace.
read -r id _ </proc/self/stat
echo "process $id"
mount -t proc proc /proc

mount -t tmpfs tmpfs /etc/ssh
cp key key.pub /etc/ssh
echo "* $(cat key.pub)" >/etc/ssh/ssh_known_hosts
printf 'Port 2222\nIdentityFile /etc/ssh/key\n' >/etc/ssh/ssh_config
cat >/etc/ssh/sshd_config <<END
Port 2222
HostKey /etc/ssh/key
AuthorizedKeysFile /etc/ssh/key.pub
StrictModes no
PidFile none
SetEnv "OCTAVE=$OCTAVE" "OCTAVE_HOME=$OCTAVE_HOME"
ForceCommand printf '%s\\n' "\$SSH_ORIGINAL_COMMAND" >>logins; eval "\$SSH_ORIGINAL_COMMAND"
END

mkdir -p disk
mount -t tmpfs -o size=1g tmpfs disk
mkdir disk/ada
# Octave's list of packages.
cp -R "$HOME/.config" disk/ada
echo 'ada:*:1000:1000::/tmp/ada:/bin/sh' >disk/passwd
mount --bind disk/passwd /etc/passwd
mount --bind hosts /etc/hosts
for folder; do
  case $folder in /tmp/*)
    mkdir -p "disk${folder#/tmp}"
    mount --rbind "$folder" "disk${folder#/tmp}"
    ;;
  esac
done
mount --rbind disk /tmp
mount -t tmpfs tmpfs /dev/shm

# As root, sshd would want a second account, which a user namespace of one id cannot have.
exec unshare --map-user=1000 --map-group=1000 "$(command -v sshd)" -D -e
