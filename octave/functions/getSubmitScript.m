% -*- texinfo -*-
% @deftypefn {} {[@var{script}, @var{command}] =} getSubmitScript (@var{job})
% Return the script that a scheduler will get for a pending job, and the command that will send it.
%
% Nothing is submitted.  Afterwards, @code{getDebugLog} shows what was sent.
% @seealso{submit, getDebugLog, parallel.cluster.Slurm}
% @end deftypefn

function [script, command] = getSubmitScript (varargin)
  both = __parhive__ ("getSubmitScript", varargin{:});
  [script, command] = both{:};
end
