% -*- texinfo -*-
% @deftypefn  {} {} load (@var{job})
% @deftypefnx {} {} load (@var{job}, @var{name}, @dots{})
% @deftypefnx {} {@var{variables} =} load (@var{job}, @dots{})
% Bring back the variables of a finished batch script: into your workspace, or as a struct.
%
% A @var{name} may hold the wildcard @code{*}.  After @qcode{"-regexp"}, names are regular expressions.
% @end deftypefn

function varargout = load (job, varargin)
  if ~iscellstr (varargin)
    error ("parhive:invalidValue", "the name of a variable must be text, as in load (job, 'x').");
  end
  outputs = __parhive__ ("workspace", job);
  variables = outputs{1};
  names = fieldnames (variables);
  if nargin > 1
    variables = rmfield (variables, names(~any_match (names, varargin)));
  end
  if nargout > 0
    varargout = {variables};
    return
  end
  for name = fieldnames (variables)'
    assignin ("caller", name{1}, variables.(name{1}));
  end
end

function matches = any_match (names, patterns)
  matches = false (size (names));
  is_regexp = strcmp (patterns{1}, "-regexp");
  for pattern = patterns(1 + is_regexp:end)
    expression = merge (is_regexp, pattern{1}, ["^" regexptranslate("wildcard", pattern{1}) "$"]);
    found = ~cellfun (@isempty, regexp (names, expression, "start", "once"));
    if ~any (found)
      warning ("parhive:load:noVariable", "the job has no variable '%s'.", pattern{1});
    end
    matches = matches | found;
  end
end
