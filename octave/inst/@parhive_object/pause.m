% -*- texinfo -*-
% @deftypefn  {} {} pause (@var{cluster})
% Keep a job manager from starting tasks, until @code{resume}.  Running ones go on.  Only an admin may.
% @end deftypefn

function pause (varargin)
  __parhive__ ("pause", varargin{:});
end
