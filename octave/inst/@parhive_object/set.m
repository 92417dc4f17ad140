% -*- texinfo -*-
% @deftypefn  {} {} set (@var{objects}, @var{name}, @var{value}, @dots{})
% @deftypefnx {} {} set (@var{objects}, @var{names}, @var{values})
% @deftypefnx {} {} set (@var{objects}, @var{struct})
% Change properties.  Their names match in any letter case.
%
% @var{names} is a cell array.  @var{values} has a column for each name, and either one row or a row
% for each object.
% @end deftypefn

function set (objects, varargin)
  if nargin == 2 && isstruct (varargin{1}) && isscalar (varargin{1})
    set_table (objects, fieldnames (varargin{1}), struct2cell (varargin{1})');
  elseif nargin == 3 && iscell (varargin{1})
    set_table (objects, varargin{:});
  else
    __parhive__ ("set", objects, varargin{:});
  end
end

function set_table (objects, names, values)
  if ~iscell (values) || columns (values) ~= numel (names) || all (rows (values) ~= [1, numel(objects)])
    error ("parhive:usage", ["set needs a cell array of values with a column for each name. " ...
                             "Give one row, or one for each object."]);
  end
  for k = 1:numel (objects)
    for n = 1:numel (names)
      __parhive__ ("set", objects(k), names{n}, values{min(k, rows (values)), n});
    end
  end
end
