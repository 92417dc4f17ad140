% -*- texinfo -*-
% @deftypefn  {} {} pctRunOnAll @var{command}
% Run a command on every worker of the open pool, and then on the client.
%
% It runs in each process's base workspace.  A global variable that it sets is each process's own.
% @seealso{parpool}
% @end deftypefn

function pctRunOnAll (varargin)
  if (nargin == 0 || ~iscellstr (varargin))
    error ("parhive:usage", "pctRunOnAll takes a command, as text. See 'help pctRunOnAll'.");
  end
  __parhive__ ("pctRunOnAll", strjoin (varargin, " "));
end
