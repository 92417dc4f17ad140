% -*- texinfo -*-
% @deftypefn  {} {@var{managers} =} findResource ("jobmanager")
% @deftypefnx {} {@var{manager} =} findResource ("jobmanager", "Name", @var{name}, "LookupURL", @var{host})
% @deftypefnx {} {@var{cluster} =} findResource ("scheduler", "Type", @var{type})
% @deftypefnx {} {@var{cluster} =} findResource ("scheduler", "Configuration", @var{profile})
% The classic way to get a cluster.  @var{type} is @qcode{"local"} or @qcode{"jobmanager"}.
%
% It lists the job managers in your profiles, and those that are announced on the local network.
% Finding one grants no access: that takes a ticket and @code{parhive join}.  Set the environment
% variable @env{PARHIVE_DISCOVERY} to @qcode{"off"} to leave the network alone.
% @seealso{parcluster}
% @end deftypefn

function found = findResource (varargin)
  found = __parhive__ ("findResource", varargin{:});
end
