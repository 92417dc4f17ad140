# shellcheck shell=bash
# Starts Grid Engine, with one host, for boot.sh. scripts/setup has unpacked it in $GRIDENGINE.

programs=$GRIDENGINE/usr/lib/gridengine
data=$GRIDENGINE/usr/share/gridengine
common=default/common
spool="$PWD/$common;$PWD/master"

# with NAME VALUE...: copies a list of settings, with these replaced.
with() {
  local script=
  while [ $# -gt 0 ]; do
    script+="s|^$1[[:space:]].*|$1 $2|;"
    shift 2
  done
  sed "$script"
}

# Its daemons look for their plugins in /usr/lib/gridengine alone.
mkdir /run/lib /run/gridengine
ln -s "$programs" /run/lib/gridengine
mount -t overlay -o lowerdir=/run/lib:/usr/lib overlay /usr/lib

mkdir -p $common master/job_scripts execd tmp
for folder in bin lib utilbin; do
  mkdir $folder
  ln -s "$programs" "$folder/$(sh "$data/util/arch")"
done
ln -s "$data/util" util
ln -s "$programs"/q* /run/bin
PATH=$programs:$PATH

echo login >$common/act_qmaster
with admin_user none binary_path "$PWD/bin" qmaster_spool_dir "$PWD/master" spooling_method classic \
  spooling_lib libspoolc spooling_params "${spool/;/\\;}" <"$data/default-bootstrap" >$common/bootstrap
with execd_spool_dir "$PWD/execd" mailer /bin/true min_uid 0 min_gid 0 load_report_time 0:0:1 \
  reporting_params 'accounting=true accounting_flush_time=00:00:00' \
  <"$data/default-configuration" >$common/configuration
spoolinit classic libspoolc "$spool" init
cp -R util/resources/{centry,usersets} master
echo root >master/managers

# SGE_ND keeps a daemon in the foreground.
SGE_ND=1 sge_qmaster >master.log 2>&1 &
until qconf -as login 2>/dev/null; do
  sleep 0.05
done
qconf -ssconf | with schedule_interval 0:0:1 flush_submit_sec 1 flush_finish_sec 1 schedd_job_info true >settings
qconf -Msconf settings
printf '%s %s\n' pe_name smp slots 99 allocation_rule "\$pe_slots" control_slaves FALSE \
  job_is_first_task TRUE start_proc_args NONE stop_proc_args NONE user_lists NONE xuser_lists NONE \
  urgency_slots min accounting_summary FALSE qsort_args NONE >settings
qconf -Ap settings
for queue in main:8 pair:2; do
  qconf -sq | with qname "${queue%:*}" slots "${queue#*:}" hostlist login pe_list smp \
    load_thresholds NONE tmpdir "$PWD/tmp" >settings
  qconf -Aq settings
done
SGE_ND=1 sge_execd >execd.log 2>&1 &
# A healthy queue has an empty state column.
until [ "$(qstat -f | grep -c 'lx-[a-z0-9]* *$')" = 2 ]; do
  sleep 0.05
done
