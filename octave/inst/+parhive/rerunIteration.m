% -*- texinfo -*-
% @deftypefn {} {@var{variables} =} parhive.rerunIteration ()
% Run the iteration that has just failed in a @code{parfor} loop again, in this Octave.
%
% It gets the variables and the random numbers that it had on its worker.  Breakpoints in the
% functions that it calls work, and so does @code{debug_on_error}.  If it succeeds this time, the
% result is a struct of its variables.  Your own variables stay as they are.
%
% To run whole loops here, use @code{parhive.settings ('RunOnClient', true)}.
% @seealso{parhive.settings, parhive.lastLoop, debug_on_error}
% @end deftypefn

function varargout = rerunIteration ()
  variables = __parhive__ ("rerunIteration");
  varargout = repmat ({variables}, 1, nargout > 0);
end
